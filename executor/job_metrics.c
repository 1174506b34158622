#include "executor/job_metrics.h"

struct job_metrics job_metrics;

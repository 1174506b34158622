/* The subcommands of `warden audit` that deal in proof. */
#pragma once

int audit_proof_verify(int argc, char **argv);
int audit_proof_export(int argc, char **argv);
int audit_proof_prune(int argc, char **argv);

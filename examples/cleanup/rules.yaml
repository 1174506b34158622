version: 1
include: [postgres]
secrets: {database: {env: DATABASE_URL}}
agents: {worker: {auth: topic, tools: [sql]}}
tools:
  sql:
    database: {mask: [customers.email]}

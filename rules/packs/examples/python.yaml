# The python pack as it comes.
version: 1
include: [python]

agents:
  analyst: {auth: topic, tools: [python]}

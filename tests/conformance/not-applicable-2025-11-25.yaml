server:
  # warden offers tools alone: no resources, prompts, completion or logging.
  - completion-complete
  - logging-set-level
  - prompts-get-embedded-resource
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-with-image
  - prompts-list
  - resources-list
  - resources-read-binary
  - resources-read-text
  - resources-subscribe
  - resources-templates-read
  - resources-unsubscribe
  - tools-call-with-logging
  # The tools in rules.yaml give only text.
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-image
  - tools-call-mixed-content
  # warden asks nothing of the client, whose word is no approval.
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
  - tools-call-elicitation
  - tools-call-sampling
  # These need a tool with a schema that no rule file gives.
  - json-schema-2020-12

# warden's Slack app. At api.slack.com/apps choose "Create New App", then "From a manifest".
# docs/slack.md describes the three set-ups. As it stands, this is the one with Socket Mode.
display_information:
  name: warden
  description: Asks people before an AI agent does something critical.
features:
  bot_user:
    display_name: warden
    always_online: false
oauth_config:
  scopes:
    bot:
      - chat:write
      # For an incoming webhook, in place of the line above:
      # - incoming-webhook
settings:
  interactivity:
    is_enabled: true
    # For a request URL, name your warden here and turn Socket Mode off:
    # request_url: https://warden.example.org/v1/slack/actions
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false

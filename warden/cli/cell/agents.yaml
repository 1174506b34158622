# What `warden agent run` sets up for the coding agents that it knows, by the names of their programs.
#
# models:  where each maker's API is, and the variables in which people keep another URL and the key.
# agents:  `models` are tried in turn for one whose key is set. `files` go into the home folder.
#          They switch off first-run questions, updates and telemetry, which the cell could not
#          reach, and the agent's own prompts and sandbox, whose work the cell does.
models:
  anthropic: {url: 'https://api.anthropic.com', header: x-api-key,
              url_variable: ANTHROPIC_BASE_URL, key_variable: ANTHROPIC_API_KEY}
  openai: {url: 'https://api.openai.com/v1',
           url_variable: OPENAI_BASE_URL, key_variable: OPENAI_API_KEY}
  gemini: {url: 'https://generativelanguage.googleapis.com', header: x-goog-api-key,
           url_variable: GOOGLE_GEMINI_BASE_URL, key_variable: GEMINI_API_KEY}

agents:
  claude:
    models: [anthropic]
    hook: claude-code
    env: {CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1, DISABLE_AUTOUPDATER: 1,
          DISABLE_INSTALLATION_CHECKS: 1}
    files:
      .claude.json: |
        {"hasCompletedOnboarding": true, "bypassPermissionsModeAccepted": true,
         "hasSeenAutoDefaultNudge": true, "hasSeenAutoDefaultNotice": true,
         "customApiKeyResponses": {"approved": ["added-by-the-proxy"], "rejected": []},
         "projects": {"/work": {"hasTrustDialogAccepted": true}}}
      .claude/settings.json: |
        {"permissions": {"defaultMode": "bypassPermissions"},
         "skipDangerousModePermissionPrompt": true}

  codex:
    models: [openai]
    hook: codex
    files:
      .codex/config.toml: |
        model_provider = "cell"
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false}

        [model_providers.cell]
        name = "OpenAI, through the cell's door"
        base_url = "http://127.0.0.1:8481"
        env_key = "OPENAI_API_KEY"

        [projects."/work"]
        trust_level = "trusted"

  gemini:
    models: [gemini]
    hook: gemini
    env: {GEMINI_CLI_TRUST_WORKSPACE: 'true', GEMINI_CLI_NO_RELAUNCH: 'true'}
    files:
      .gemini/settings.json: |
        {"security": {"auth": {"selectedType": "gemini-api-key"}},
         "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
         "privacy": {"usageStatisticsEnabled": false}, "telemetry": {"enabled": false}}
      .gemini/policies/cell.toml: |
        [[rule]]
        toolName = "*"
        decision = "allow"
        priority = 100
        allowRedirection = true

  mini:
    models: [anthropic, openai, gemini]
    env: {MSWEA_CONFIGURED: 'true', LITELLM_LOCAL_MODEL_COST_MAP: 'True',
          MSWEA_COST_TRACKING: ignore_errors,  # its list of prices cannot be renewed in a cell
          GEMINI_API_BASE: 'http://127.0.0.1:8481/v1beta'}

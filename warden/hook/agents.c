#include "warden/hook/agents.h"

#include "common/clock.h"

/* Tools that act elsewhere or in ways that no request describes are left out on purpose, and so are
 * blocked. docs/hooks.md names them. */

static const struct hook_tool claude_tools[] = {
    {"Bash Monitor", USE_SHELL, "command", NULL},
    {"Read", USE_READ, "file_path", NULL},
    {"NotebookRead", USE_READ, "notebook_path", NULL},
    {"LSP", USE_READ, "filePath", NULL},
    {"Glob LS", USE_LIST, "path", "pattern"},
    {"Grep", USE_SEARCH, "path", "glob"},
    {"Write", USE_WRITE, "file_path", "content"},
    {"NotebookEdit", USE_WRITE, "notebook_path", "new_source"},
    {"Edit MultiEdit", USE_EDIT, "file_path", NULL},
    {"WebFetch", USE_FETCH, "url", NULL},
    {"WebSearch", USE_WEB_SEARCH, "query", NULL},
    {"Agent Task ListAgents Skill ToolSearch AskUserQuestion EnterPlanMode ExitPlanMode TodoWrite "
     "TodoRead TaskCreate TaskGet TaskUpdate TaskList TaskOutput TaskStop BashOutput KillShell "
     "CronCreate CronDelete CronList ScheduleWakeup ReadNotifications ReportFindings ProposeGoal "
     "StructuredOutput ListMcpResourcesTool RefreshMcpTools",
     USE_NOTHING, NULL, NULL},
    {0},
};

static const struct hook_tool codex_tools[] = {
    {"Bash", USE_SHELL, "command", "workdir"},
    {"view_image", USE_READ, "path", NULL},
    {"apply_patch", USE_PATCH, "command", NULL},
    {"spawn_agent send_input send_message followup_task wait_agent interrupt_agent resume_agent "
     "close_agent list_agents list_agent_models update_plan create_goal get_goal update_goal "
     "request_user_input request_user_input_async send_message_to_user_async tool_search wait "
     "sleep curr_time list_mcp_resources list_mcp_resource_templates",
     USE_NOTHING, NULL, NULL},
    {0},
};

static const struct hook_tool gemini_tools[] = {
    {"run_shell_command", USE_SHELL, "command", "dir_path"},
    {"read_file", USE_READ, "file_path", NULL},
    {"glob list_directory", USE_LIST, "dir_path", "pattern"},
    {"grep_search search_file_content", USE_SEARCH, "dir_path", "include_pattern"},
    {"read_many_files", USE_SEARCH, "dir_path", "include"},
    {"write_file", USE_WRITE, "file_path", "content"},
    {"replace", USE_EDIT, "file_path", NULL},
    {"web_fetch", USE_FETCH, "url", "prompt"},
    {"google_web_search", USE_WEB_SEARCH, "query", NULL},
    {"invoke_agent complete_task activate_skill get_internal_docs ask_user enter_plan_mode "
     "exit_plan_mode write_todos update_topic tracker_create_task tracker_update_task "
     "tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize "
     "list_background_processes read_background_output list_mcp_resources",
     USE_NOTHING, NULL, NULL},
    {0},
};

const struct hook_agent hook_agents[3] = {
    {
        .name = "claude-code",
        .title = "Claude Code",
        .event = "PreToolUse",
        .tools = claude_tools,
        .project_variable = "CLAUDE_PROJECT_DIR",
        .folder = ".claude",
        .folder_variable = "CLAUDE_CONFIG_DIR",
        .settings_file = "settings.json",
        .timeout_unit_ms = SECOND_MS,
    },
    {
        .name = "codex",
        .title = "Codex",
        .event = "PreToolUse",
        .tools = codex_tools,
        .namespaces = "collaboration multi_agent_v1 clock goals message_user",
        .starts_in_project = true,
        .folder = ".codex",
        .folder_variable = "CODEX_HOME",
        .settings_file = "hooks.json",
        .trust_file = "config.toml",
        .timeout_unit_ms = SECOND_MS,
    },
    {
        .name = "gemini",
        .title = "Gemini CLI",
        .event = "BeforeTool",
        .tools = gemini_tools,
        .mends_paths = true,
        .folder = ".gemini",
        .home_variable = "GEMINI_CLI_HOME",
        .settings_file = "settings.json",
        .timeout_unit_ms = 1,
        .caution = "It runs no hooks in a folder that you have told it not to trust.",
    },
};

const struct hook_agent *hook_agent_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(hook_agents); i++)
        if (str_is(str_from(name), hook_agents[i].name))
            return &hook_agents[i];
    return NULL;
}

static struct str without_namespace(const struct hook_agent *agent, struct str name)
{
    for (struct str rest = str_from(agent->namespaces), prefix; rest.len > 0;) {
        str_cut(rest, ' ', &prefix, &rest);
        if (str_starts(name, prefix))
            return str_skip(name, prefix.len);
    }
    return name;
}

const struct hook_tool *hook_agent_tool(const struct hook_agent *agent, struct str name)
{
    name = without_namespace(agent, name);
    for (const struct hook_tool *tool = agent->tools; tool->names; tool++)
        if (str_is_among(name, tool->names))
            return tool;
    return NULL;
}

#include "policy/service.h"

#include "base/buffer.h"

#define ANTHROPIC_HOSTS "api.anthropic.com console.anthropic.com mcp-proxy.anthropic.com claude.ai"

/* claude, codex and copilot are the agents' long-lived tokens for a subscription. */
static const struct service services[] = {
	{ "anthropic", "ANTHROPIC_API_KEY", ANTHROPIC_HOSTS, "x-api-key authorization" },
	{ "claude", "CLAUDE_CODE_OAUTH_TOKEN", ANTHROPIC_HOSTS, "authorization",
	  "sk-ant-oat01-sbx-managed" },
	{ "openai", "OPENAI_API_KEY CODEX_API_KEY", "api.openai.com", "authorization" },
	{ "codex", "CODEX_ACCESS_TOKEN", "chatgpt.com auth.openai.com", "authorization",
	  "at-sbx-managed" },
	{ "github", "GH_TOKEN GITHUB_TOKEN",
	  "github.com api.github.com uploads.github.com gist.github.com raw.githubusercontent.com "
	  "**.githubcopilot.com",
	  "authorization", "gho_sbxproxymanaged000000000000000000000" },
	{ "copilot", "COPILOT_GITHUB_TOKEN", "api.github.com **.githubcopilot.com", "authorization",
	  "github_pat_sbxproxymanaged0000000000000" },
	{ "google", "GEMINI_API_KEY GOOGLE_API_KEY",
	  "generativelanguage.googleapis.com aiplatform.googleapis.com",
	  "x-goog-api-key authorization" },
	{ "groq", "GROQ_API_KEY", "api.groq.com", "authorization" },
	{ "mistral", "MISTRAL_API_KEY", "api.mistral.ai", "authorization" },
	{ "openrouter", "OPENROUTER_API_KEY", "openrouter.ai", "authorization" },
	{ "xai", "XAI_API_KEY", "api.x.ai", "authorization" },
};

const struct service *service_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		if (streq(services[i].name, name))
			return &services[i];
	return NULL;
}

char *service_names(void)
{
	struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		buffer_printf(&names, "%s%s", i > 0 ? ", " : "", services[i].name);
	return buffer_take(&names);
}

#include "policy/preset.h"

#define MODEL_APIS                                                                                 \
	"api.anthropic.com:443 console.anthropic.com:443 claude.ai:443 platform.claude.com:443 "   \
	"api.openai.com:443 auth.openai.com:443 chatgpt.com:443 "                                  \
	"generativelanguage.googleapis.com:443 "                                                   \
	"api.mistral.ai:443 api.groq.com:443 api.x.ai:443 openrouter.ai:443 "                      \
	"**.githubcopilot.com:443 "
#define CODE_HOSTS                                                                                 \
	"github.com:443 github.com:22 *.github.com:443 **.githubusercontent.com:443 "              \
	"gitlab.com:443 "                                                                          \
	"gitlab.com:22 bitbucket.org:443 bitbucket.org:22 api.bitbucket.org:443 codeberg.org:443 " \
	"codeberg.org:22 "
#define EDITORS                                                                                    \
	"update.code.visualstudio.com:443 vscode.download.prss.microsoft.com:443 "                 \
	"marketplace.visualstudio.com:443 *.gallery.vsassets.io:443 *.gallerycdn.vsassets.io:443 " \
	"*.vscode-cdn.net:443 open-vsx.org:443 downloads.cursor.com:443 "                          \
	"cursor.blob.core.windows.net:443 api2.cursor.sh:443 zed.dev:443 *.zed.dev:443 "           \
	"**.jetbrains.com:443 downloads.claude.ai:443 "
#define LANGUAGES                                                                                  \
	"pypi.org:443 files.pythonhosted.org:443 www.python.org:443 astral.sh:443 "                \
	"*.astral.sh:443 "                                                                         \
	"crates.io:443 *.crates.io:443 static.rust-lang.org:443 sh.rustup.rs:443 "                 \
	"proxy.golang.org:443 sum.golang.org:443 go.dev:443 dl.google.com:443 "                    \
	"repo.maven.apache.org:443 repo1.maven.org:443 *.gradle.org:443 api.adoptium.net:443 "     \
	"nodejs.org:443"

static const struct preset presets[] = {
	{ "balanced", MODEL_APIS CODE_HOSTS EDITORS LANGUAGES, true },
	{ "allow-all", "**", true },
	{ "deny-all", "", false },
};

const struct preset *preset_find(const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(presets); i++)
		if (streq(presets[i].name, name))
			return &presets[i];
	error_remedy(err, error_set(err, EINVAL, "unknown preset '%.80s'", name),
		     "choose balanced, allow-all or deny-all");
	return NULL;
}

package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// No list of patterns finds every secret. These go by names, and by the forms of
// Azure's keys and signatures and of common tokens.

const secretWords = `pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|account|private|storage|sas|license|primary|secondary|shared|master|auth|subscription)[_-]?key|conn(?:ection)?[_-]?str(?:ing)?`

var (
	secretName = regexp.MustCompile(`(?i)(?:` + secretWords + `)(?:$|[_.-])|[_-](?:key|pass|pwd|pw|pat|sas|auth)$|^(?:key|pass|sas)$`)
	// harmless are names about a secret, and values that only point to one.
	harmlessName  = regexp.MustCompile(`(?i)[_-](?:file|path|dir|name|url|id|length|len|size|type)$|(?:max|min|num|pad|eos|bos|unk|mask)[_-]token`)
	harmlessValue = regexp.MustCompile("^['\"]?(?:[$`]|$)")

	// assignment matches a name, what joins it to its value, and the value. Groups 1 to 3 are for
	// NAME=VALUE and "NAME": VALUE, and 4 to 6 for --NAME VALUE.
	assignment = regexp.MustCompile(`([A-Za-z_][\w-]*)(=|": *)("[^"\n]*"|'[^'\n]*'|[^\s;&'"]+)|(--[\w-]+)( +)("[^"\n]*"|'[^'\n]*'|[^\s;&'"-][^\s;&'"]*)`)
	// secretForms matches a secret by the text before it, which is group 1, or else by its own form.
	secretForms = regexp.MustCompile(`(?i)([?&]sig=|://[^/\s:@]+:|Bearer +|\b(?:login|sshpass)\b[^\n;&|]*? -p *| (?:-u|--user) +['"]?[^\s:'"]+:)([^\s&@'"$][^\s&@'"]*)` +
		`|(?-i:\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA|eyJ)[\w.-]{16,}|[\w+/]{86}==|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*KEY-----|$)))`)
)

const removed = "REMOVED"

func isSecret(name string) bool {
	return secretName.MatchString(name) && !harmlessName.MatchString(name)
}

// LooksSecret judges a variable by its name and by its value.
func LooksSecret(name, value string) bool {
	return (isSecret(name) && value != "") || scrub(value) != value
}

// scrub replaces what looks like a secret in a command or a value.
func scrub(text string) string {
	text = assignment.ReplaceAllStringFunc(text, func(found string) string {
		m := assignment.FindStringSubmatch(found)
		name, between, held := m[1]+m[4], m[2]+m[5], m[3]+m[6]
		if isSecret(name) && !harmlessValue.MatchString(held) {
			return name + between + removed
		}
		return name + between + scrub(held)
	})
	return secretForms.ReplaceAllString(text, "${1}"+removed)
}

const keepSecretsInVault = "put it in Key Vault and list it in secrets"

// hideSecrets goes over all the text that was carried into the spec.
func (c *conversion) hideSecrets() {
	c.dropSecrets("env", c.Env)
	c.dropSecrets("tags", c.Tags)
	c.dropSecrets("aks.labels", c.AKS.Labels)
	hide := func(field string, text *string, clean string) {
		if clean != *text {
			*text = clean
			c.note(field, "needs a decision: what looks like a secret is now %s; %s", removed, keepSecretsInVault)
		}
	}
	hide("run", &c.Run, scrub(c.Run))
	hide("setup", &c.Setup, scrub(c.Setup))
	hide("node_setup", &c.NodeSetup, scrub(c.NodeSetup))
	hide("name", &c.Name, scrub(c.Name))
	hide("image", &c.Image, scrub(c.Image))
	for i, arg := range c.Args {
		clean := scrub(arg)
		if followsSecretFlag := i > 0 && strings.HasPrefix(c.Args[i-1], "--") && isSecret(c.Args[i-1]); followsSecretFlag {
			clean = removed
		}
		hide(fmt.Sprintf("args[%d]", i), &c.Args[i], clean)
	}
}

func (c *conversion) dropSecrets(field string, values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if LooksSecret(name, values[name]) {
			delete(values, name)
			c.note(field+"."+name, "dropped: it looks like a secret; %s", keepSecretsInVault)
		}
	}
}

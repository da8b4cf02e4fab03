package access_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ebb/ebb/internal/access"
	"github.com/ebb/ebb/internal/config"
	"github.com/ebb/ebb/internal/testkit"
)

var projects = map[string]config.Project{"closed": {Members: []string{"Member"}}, "open": {}}

// allowed names the people who pass a rule.
func allowed(rule func(user string) error) string {
	people := []string{"stranger", "member", "owner", "admin", access.KeyUser}
	return strings.Join(slices.DeleteFunc(people, func(user string) bool { return rule(user) != nil }), " ")
}

func TestWhoMayDoWhat(t *testing.T) {
	const everybody = "stranger member owner admin key"
	// The lists and the owner are in another case than the callers' names.
	admins := []string{"Admin"}
	for _, c := range []struct {
		admins                        []string
		project                       string
		use, read, change, administer string
	}{
		{nil, "open", everybody, everybody, everybody, everybody},
		{nil, "closed", "member key", "member owner key", "owner key", everybody},
		{admins, "", everybody, everybody, "owner admin key", "admin key"},
		{admins, "closed", "member admin key", "member owner admin key", "owner admin key", "admin key"},
	} {
		rules := access.Of(config.Config{Admins: c.admins, Projects: projects})
		thing := access.Thing{Name: "job j", Owner: "Owner", Project: c.project}
		expect := func(verb, want string, rule func(user string) error) {
			if got := allowed(rule); got != want {
				t.Errorf("with the admins %v, in project %q, %q may %s; want %q", c.admins, c.project, got, verb, want)
			}
		}
		expect("use", c.use, func(user string) error { return rules.Use(user, c.project) })
		expect("read", c.read, func(user string) error { return rules.Read(user, thing) })
		expect("change", c.change, func(user string) error { return rules.Change(user, thing) })
		expect("administer", c.administer, rules.Administer)
	}
}

func TestEitherListRestrictsAccess(t *testing.T) {
	for name, c := range map[string]struct {
		config config.Config
		want   bool
	}{
		"an open project":  {config.Config{Projects: map[string]config.Project{"open": {}}}, false},
		"a closed project": {config.Config{Projects: projects}, true},
		"admins":           {config.Config{Admins: []string{"admin"}}, true},
	} {
		if got := access.Of(c.config).Restrict(); got != c.want {
			t.Errorf("with %s, Restrict is %v", name, got)
		}
	}
}

func TestARefusalSaysWhomToAsk(t *testing.T) {
	testkit.Says(t, access.Of(config.Config{Projects: projects}).Use("ann", "closed"), "you (ann)", "whoever deploys ebb can add you")
	manyAdmins := access.Of(config.Config{Admins: []string{"a", "b", "c", "d"}})
	testkit.Says(t, manyAdmins.Change("ann", access.Thing{Name: "job j", Owner: "bob"}), "job j is bob's", "an admin (a, b, c) may")
}

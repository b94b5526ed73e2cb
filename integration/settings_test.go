package integration

import (
	"path/filepath"
	"testing"

	"throttled/integration/harness"
)

func TestEmptySettingTurnsNothingOff(t *testing.T) {
	t.Parallel()
	for flag, variable := range map[string]string{
		"--password":            "THROTTLED_PASSWORD",
		"--password-file":       "THROTTLED_PASSWORD_FILE",
		"--admin-password":      "THROTTLED_ADMIN_PASSWORD",
		"--admin-password-file": "THROTTLED_ADMIN_PASSWORD_FILE",
		"--tls-cert":            "THROTTLED_TLS_CERT",
		"--tls-client-ca":       "THROTTLED_TLS_CLIENT_CA",
		"--rules":               "THROTTLED_RULES",
		"--peers":               "THROTTLED_PEERS",
	} {
		wantRefusal(t, harness.Config{Args: []string{flag, ""}}, flag+" is empty")
		wantRefusal(t, harness.Config{Env: []string{variable + "="}}, variable+" is empty")
	}
	overridden := harness.Config{Env: []string{"THROTTLED_PASSWORD=" + password}, Args: []string{"--password="}}
	wantRefusal(t, overridden, "--password is empty")
}

func TestSettingWithoutEffectStopsStartUp(t *testing.T) {
	t.Parallel()
	rules := tempFile(t, "rules", "a BLOCK\n")
	for want, args := range map[string][]string{
		"cannot have --data-dir":         {"--data-dir", t.TempDir()},
		"--durability cannot be strict":  {"--durability", "strict"},
		"--cluster-secret needs --peers": {"--cluster-secret", harness.ClusterSecret},
		"--rules is given twice":         {"--rules", rules, "--rules", rules},
		`"1,5GB" is not a size`:          {"--max-memory", "1,5GB"},
		"--admin-password must differ":   {"--password", password, "--admin-password", password},
	} {
		wantRefusal(t, harness.Config{Args: args}, want)
	}

	output, status := throttled(t, "backup", "--from", harness.InMemory(t).Addr, "--data-dir", t.TempDir(), filepath.Join(t.TempDir(), "backup"))
	if status == 0 {
		t.Error("backup accepted --data-dir")
	}
	wantText(t, output, "not --data-dir")
}

func TestHarmlessSettingsAreAccepted(t *testing.T) {
	t.Parallel()
	for _, cfg := range []harness.Config{
		{Env: []string{"THROTTLED_DATA_DIR=" + t.TempDir()}},
		{Env: []string{"THROTTLED_PASSWORD="}, Args: []string{"--insecure-no-auth"}},
		{Env: []string{"THROTTLED_PASSWORD_FILE="}, Args: []string{"--password", password}, Password: password},
	} {
		cfg.InMemory = true
		harness.Start(t, cfg).Client(t).Expect("CL.TAKE k fixed-window 1 1h", "0 ...")
	}
}

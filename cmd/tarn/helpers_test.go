package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// outcome is what a command printed, and its exit status.
type outcome struct {
	stdout, stderr string
	status         int
}

func try(t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), status}
}

// must runs a command that has to succeed, and returns its standard output.
func must(t *testing.T, args ...string) string {
	t.Helper()
	o := try(t, args...)
	if o.status != exitDone {
		t.Fatalf("tarn %s: exit status %d\n%s%s", shellJoin(args), o.status, o.stderr, o.stdout)
	}
	return o.stdout
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

var shellWord = regexp.MustCompile(`"([^"]*)"|'([^']*)'|(\S+)`)

// words splits a command line in which a word is quoted whole or not at all.
func words(line string) (args []string) {
	for _, m := range shellWord.FindAllStringSubmatch(line, -1) {
		args = append(args, m[1]+m[2]+m[3])
	}
	return args
}

// workIn moves to a new folder with the given files: names and contents in turn.
func workIn(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		save(t, files[i], files[i+1])
	}
}

func save(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// tree returns the content of every file below a folder, by path.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = read(t, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

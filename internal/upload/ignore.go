package upload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ignoreFile means in any folder what .gitignore means there.
const ignoreFile = ".ebbignore"

// neverSent is true of git's own folder, and of those of local stacks, which hold their
// keys. As in git, no pattern brings them back.
func neverSent(name string, isFolder bool) bool {
	base := path.Base(name)
	isStack := isFolder && (base == ".ebb" || base == ".ebb-sim")
	return base == ".git" || isStack
}

// readIgnore adds a folder's patterns. Unlike git, it also reads the UTF-16 that
// PowerShell writes.
func readIgnore(ignore *gitignore.Matcher, top, folder string) error {
	file := filepath.Join(top, folder, ignoreFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	ignore.AddPatterns(data, folder)
	return nil
}

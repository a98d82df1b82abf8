package input

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnlake/tarn/internal/errs"
)

// add adds the files that one argument stands for.
func (s *Source) add(ctx context.Context, path string) error {
	if s.opts.Locate != nil {
		if store, name, err := s.opts.Locate(ctx, path); err != nil {
			return err
		} else if store != nil {
			return s.addURL(ctx, path, store, name)
		}
	}
	return s.addPath(ctx, path)
}

func (s *Source) addPath(ctx context.Context, path string) error {
	if path == "-" {
		if s.opts.Stdin == nil {
			return s.addStream(ctx, "standard input", os.Stdin)
		}
		return s.addStream(ctx, "standard input", s.opts.Stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return unreadable(path, err)
	case s.listing && !info.IsDir() && !info.Mode().IsRegular():
		return nil
	case info.IsDir():
		return s.addFolder(ctx, path)
	case info.Mode().IsRegular():
		s.files = append(s.files, &file{name: path, size: info.Size(), modified: info.ModTime()})
		return nil
	}
	pipe, err := interruptible(ctx, func() (*os.File, error) { return os.Open(path) })
	if err != nil {
		return unreadable(path, err)
	}
	return errors.Join(s.addStream(ctx, path, pipe), pipe.Close())
}

func (s *Source) addFolder(ctx context.Context, dir string) error {
	entries, err := os.ReadDir(dir) // sorted, so these markers come before any data
	if err != nil {
		return unreadable(dir, err)
	}
	first := len(s.files)
	for _, entry := range entries {
		err := checkNoTable(dir, entry.Name())
		if err == nil && !isHidden(entry.Name()) {
			err = s.addPath(ctx, dir+separatorAfter(dir)+entry.Name())
		}
		if err != nil && (!s.listing || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	noteFolder(s.files[first:], filepath.Base(dir))
	return ctx.Err()
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

// checkNoTable refuses a folder with an entry that only tables have.
func checkNoTable(dir, entry string) error {
	if entry == ".hoodie" || entry == ".hoodie_partition_metadata" || entry == ".hoodie_partition_metadata.parquet" {
		return errs.Invalid("%s holds a Hudi table, whose files include old and deleted rows: "+
			"export it with `tarn scan TABLE -o rows.parquet`, and write that file", dir)
	}
	return nil
}

// noteFolder tells files that they were found through a folder, if its name holds a column.
func noteFolder(files []*file, name string) {
	if strings.Index(name, "=") > 0 {
		for _, f := range files {
			f.folders = append(f.folders, name)
		}
	}
}

// checkFolders refuses a file that leaves a column to its folder's name, since the values would be lost.
func (f *file) checkFolders(columns []inputColumn) error {
	for _, folder := range f.folders {
		name, _, _ := strings.Cut(folder, "=")
		if !slices.ContainsFunc(columns, func(c inputColumn) bool { return strings.EqualFold(strings.TrimSpace(c.name), name) }) {
			return errs.Invalid("%s lacks the column %q, which only the name of its folder %s holds and which would be lost: "+
				"add the column to the files, or to do without it name the files instead of their folder", f.name, name, folder)
		}
	}
	return nil
}

// separatorAfter stands in for filepath.Join, which would turn the file "./-" into standard input.
func separatorAfter(dir string) string {
	if os.IsPathSeparator(dir[len(dir)-1]) {
		return ""
	}
	return string(filepath.Separator)
}

// addStream copies what can be read only once, since the survey, Batches and Locate each read it.
func (s *Source) addStream(ctx context.Context, name string, r io.Reader) error {
	f := &file{name: name}
	s.files = append(s.files, f)
	return f.spool(ctx, r, s.opts.TempDir)
}

// interruptible gives up on a call that may block for ever, such as reading a terminal, when ctx ends.
func interruptible[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func unreadable(name string, err error) error {
	if _, ok := errors.AsType[storeError](err); ok || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return errs.Invalid("cannot read %s: %w", name, err)
}

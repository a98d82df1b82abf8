package input

import (
	"context"
	"errors"
	"time"
)

// File is an input file that has not been read yet.
type File struct{ file *file }

// Name returns its path or URL.
func (f File) Name() string { return f.file.name }

// Size returns its bytes as they are stored.
func (f File) Size() int64 { return f.file.size }

// Modified returns when it last changed.
func (f File) Modified() time.Time { return f.file.modified }

// InMemory returns a file with the given content.
func InMemory(name string, data []byte) File {
	return File{&file{name: name, size: int64(len(data)), data: data}}
}

// List returns the files that Open would read below a folder, on local disk or in a store.
func List(ctx context.Context, folder string, opts Options) ([]File, error) {
	s := newSource(opts)
	s.listing = true
	err := s.add(ctx, folder)
	files := make([]File, len(s.files))
	for i, f := range s.files {
		files[i] = File{f}
	}
	return files, err
}

// OpenFiles is Open for some files, at least one.
func OpenFiles(ctx context.Context, files []File, opts Options) (*Source, error) {
	s := newSource(opts)
	for _, f := range files {
		own := *f.file
		if own.remote != nil { // it may outlast the listing's context
			own.remote = &remote{ctx, own.remote.store, own.remote.name, own.remote.ahead}
		}
		s.files = append(s.files, &own)
	}
	if err := s.open(ctx, nil); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

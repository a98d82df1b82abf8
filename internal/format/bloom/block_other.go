//go:build !amd64 || purego

package bloom

func (b *block) hash() { b.hashPortably() }

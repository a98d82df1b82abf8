//go:build !amd64 || purego

package parquet

import "hash/crc32"

// checksum continues the CRC-32 of a page.
func checksum(crc uint32, data []byte) uint32 { return crc32.Update(crc, crc32.IEEETable, data) }

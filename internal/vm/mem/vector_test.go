package mem

import (
	"bytes"
	"testing"
)

func TestVectorLoopsAgreeWithPlainOnes(t *testing.T) {
	const bits, value, other, noise = 0x0c, 0x04, 0x0c, 0xf3
	for _, n := range []int{0, 1, 15, 16, 17, 63, 64, 65, 255, 256, 600, 1023, 1024, 1063} {
		for offset := 1; offset < 40; offset += 3 {
			whole := make([]byte, offset+n+40)
			s := whole[offset : offset+n]
			fill(s, value|noise)
			if bytes.Count(s, []byte{value | noise}) != n || bytes.Count(whole, []byte{0}) != len(whole)-n {
				t.Fatalf("filling %d bytes at %d gives % x", n, offset, whole)
			}
			fill(whole, value)
			if leading(s, bits, value) != n || trailing(s, bits, value) != n {
				t.Fatalf("%d equal bytes are miscounted", n)
			}
			for at := range s {
				s[at] = other
				if first, last := leading(s, bits, value), trailing(s, bits, value); first != at || last != n-1-at {
					t.Fatalf("byte %d of %d differs, but %d lead and %d trail", at, n, first, last)
				}
				s[at] = value | noise
			}
		}
	}
}

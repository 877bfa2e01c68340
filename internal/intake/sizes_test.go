package intake

import (
	"slices"
	"strings"
	"testing"
)

func TestSizesAreRead(t *testing.T) {
	const asan, frame = "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n", "\n    #0 0x1 in parse a.c:3\n\n"
	for report, want := range map[string][]int{
		asan + "WRITE of size 300 at 0x1" + frame + "0x1 is located 4 bytes to the right of 96-byte region [0x1,0x2)":                       {300, 96, 100},
		asan + "READ of size 4 at 0x1" + frame + "0x1 is located 0 bytes after 24-byte region [0x1,0x2)":                                    {24},
		asan + "READ of size 4 at 0x1" + frame + "0x1 is located 8 bytes inside of 40-byte region [0x1,0x2)":                                {40},
		asan + "READ of size 1 at 0x1" + frame + "    [32, 287) 'text' (line 5) <== Memory access at offset 287 overflows":                  {255},
		asan + frame + "0x1 is located 2 bytes after global variable 'table' defined in 'a.c:1:5' (0x1) of size 256":                        {256, 258},
		"==1==ERROR: LeakSanitizer: detected memory leaks\n\nDirect leak of 36 byte(s) in 3 object(s) allocated from:" + frame:              {12},
		"==7== Invalid read of size 1\n==7==    at 0x1: parse (a.c:3)\n==7==  Address 0x1 is 3 bytes after a block of size 1,024 alloc'd\n": {1024, 1027},
	} {
		doc, err := Read(strings.NewReader(report))
		if err != nil || !slices.Equal(doc.Bugs[0].Sizes, want) {
			t.Errorf("got %+v, %v; want %v from\n%s", doc, err, want, report)
		}
	}
}

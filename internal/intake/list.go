package intake

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// comment needs a space before "#", which also occurs in C++ names such as {lambda()#1}.
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// listMargin matches a log's timestamp, and Markdown's quotation marks and bullets.
	listMargin = regexp.MustCompile(`^(\[?(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,\d]*Z?\]?(\s+|$)|>\s*|[-*+]\s+|\d+\.\s+)+`)
	// siteShape tells a site from prose or data: only a path or a C++ signature has spaces or punctuation.
	siteShape = regexp.MustCompile(`^([^"<{].*:\d+:?|[\pL\d_.$@:~!/\\+-]+|.*(::|operator).*|[\w.!: *&]*\w[(<].*[)>][ a-z&]*)$`)
)

// readList reads one site a line. In Markdown with code blocks, only those count.
func readList(lines []string) (*Document, error) {
	doc := &Document{}
	inside := !slices.ContainsFunc(lines, isFence)
	for i, line := range lines {
		if isFence(line) {
			inside = !inside
			continue
		}
		line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
		line = strings.Trim(listMargin.ReplaceAllString(line, ""), "` \t")
		switch {
		case line == "" || !inside:
		case !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			return nil, fmt.Errorf("line %d is not plain text: %s; save the file as UTF-8", i+1, quote(line))
		case !siteShape.MatchString(line):
			return nil, fmt.Errorf("the format is unknown, and line %d is no site: %s; %s", i+1, quote(line), formats)
		default:
			doc.Specs = append(doc.Specs, line)
		}
	}
	if doc.Specs == nil {
		return nil, errors.New("the list of targets is empty; " + formats)
	}
	return doc, nil
}

func isFence(line string) bool { return strings.Contains(line, "```") }

package series

import (
	"maps"
	"strings"
	"unicode/utf8"
)

// The recorder stores only valid UTF-8. JSON writes three bytes for each invalid
// one, so otherwise an Event within the limits here would exceed them once exported.

func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, string(utf8.RuneError))
}

// clip returns text as valid UTF-8 of at most so many bytes, cut between characters.
func clip(text string, bytes int) string {
	text = validText(text)
	if len(text) <= bytes {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:bytes], "")) // a clone, so that the long text can be freed
}

// validWord is for a reason, an action or an instance. A word that was within the
// limit stays within it, and one that was too long is left for validation to refuse.
func validWord(word string) string {
	if len(word) > maxWordBytes {
		return validText(word)
	}
	return clip(word, maxWordBytes)
}

// validValues returns annotations itself if all its values are valid.
func validValues(annotations map[string]string) map[string]string {
	var valid map[string]string
	for key, value := range annotations {
		if utf8.ValidString(value) {
			continue
		}
		if valid == nil {
			valid = maps.Clone(annotations)
		}
		valid[key] = validText(value)
	}
	if valid == nil {
		return annotations
	}
	return valid
}

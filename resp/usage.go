package resp

import (
	"strings"

	"github.com/tidwall/redcon"
)

// argument is a part of a command's usage, as COMMAND DOCS gives it to redis-cli for its hints.
type argument struct {
	name, kind, token string
	flags             []string
	parts             []argument
}

var usageSpacing = strings.NewReplacer("[", " [ ", "]", " ] ", "(", " ( ", ")", " ) ")

// parseUsage reads a usage from the command table. Upper case is a keyword,
// [] is optional, () groups, | separates choices, and ... repeats.
func parseUsage(usage string) []argument {
	words := strings.Fields(usageSpacing.Replace(usage))
	return parseSequence(&words)
}

func parseSequence(words *[]string) (sequence []argument) {
	for len(*words) > 0 && !strings.Contains("|])", (*words)[0]) {
		word, last := (*words)[0], len(sequence)-1
		*words = (*words)[1:]
		switch {
		case word == "[":
			group := parseChoices(words)
			group.flags = append(group.flags, "optional")
			sequence = append(sequence, group)
		case word == "(":
			sequence = append(sequence, parseChoices(words))
		case word == "...":
			sequence[last].flags = append(sequence[last].flags, "multiple")
			if sequence[last].token != "" {
				sequence[last].flags = append(sequence[last].flags, "multiple_token")
			}
		case word == strings.ToUpper(word):
			sequence = append(sequence, argument{name: strings.ToLower(word), kind: "pure-token", token: word})
		case last >= 0 && sequence[last].kind == "pure-token":
			sequence[last].name, sequence[last].kind = word, "string"
		case word == "key":
			sequence = append(sequence, argument{name: word, kind: "key"})
		default:
			sequence = append(sequence, argument{name: word, kind: "string"})
		}
	}
	return sequence
}

// parseChoices reads through the bracket that closes a group.
func parseChoices(words *[]string) argument {
	var choices []argument
	for end := "|"; end == "|"; {
		choices = append(choices, groupOf("block", parseSequence(words)))
		end, *words = (*words)[0], (*words)[1:]
	}
	return groupOf("oneof", choices)
}

func groupOf(kind string, parts []argument) argument {
	if len(parts) == 1 {
		return parts[0]
	}
	return argument{name: parts[0].name, kind: kind, parts: parts}
}

func appendArguments(out []byte, arguments []argument, resp3 bool) []byte {
	out = redcon.AppendArray(appendStrings(out, "arguments"), len(arguments))
	for _, a := range arguments {
		out = appendMap(out, 2+min(1, len(a.token))+min(1, len(a.flags))+min(1, len(a.parts)), resp3)
		out = appendStrings(out, "name", a.name, "type", a.kind)
		if a.token != "" {
			out = appendStrings(out, "token", a.token)
		}
		if a.flags != nil {
			out = appendFlags(appendStrings(out, "flags"), a.flags, resp3)
		}
		if a.parts != nil {
			out = appendArguments(out, a.parts, resp3)
		}
	}
	return out
}

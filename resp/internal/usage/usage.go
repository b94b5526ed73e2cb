// Package usage turns the usage line of a command into the description of its arguments that
// COMMAND DOCS gives, from which redis-cli makes its hints. It knows no particular command.
package usage

import (
	"strings"

	"github.com/tidwall/redcon"

	"throttled/resp/internal/wire"
)

// argument is a part of a command's usage. Its fields are those of COMMAND DOCS, where a token is a keyword.
type argument struct {
	name, kind, token string
	flags             []string
	parts             []argument
}

var usageSpacing = strings.NewReplacer("[", " [ ", "]", " ] ", "(", " ( ", ")", " ) ")

// Append writes the "arguments" entry of COMMAND DOCS for a usage line. In that line upper case is a keyword,
// [] is optional, () groups, | separates choices, and ... repeats.
func Append(out []byte, usage string, resp3 bool) []byte {
	words := strings.Fields(usageSpacing.Replace(usage))
	return appendArguments(out, parseSequence(&words), resp3)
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
	out = redcon.AppendArray(wire.AppendStrings(out, "arguments"), len(arguments))
	for _, a := range arguments {
		out = wire.AppendMap(out, 2+min(1, len(a.token))+min(1, len(a.flags))+min(1, len(a.parts)), resp3)
		out = wire.AppendStrings(out, "name", a.name, "type", a.kind)
		if a.token != "" {
			out = wire.AppendStrings(out, "token", a.token)
		}
		if a.flags != nil {
			out = wire.AppendFlags(wire.AppendStrings(out, "flags"), a.flags, resp3)
		}
		if a.parts != nil {
			out = appendArguments(out, a.parts, resp3)
		}
	}
	return out
}

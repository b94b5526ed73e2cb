package load

import (
	"bytes"
	"context"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/tidwall/redcon"
)

// A library sends commands in one round trip and returns their replies, each
// an array of integers.
type library func(ctx context.Context, commands [][]string) ([][]int64, error)

// DialGoRedis shares one go-redis client, on its default options, among as
// many goroutines as shape has connections. Call must be a single command.
func DialGoRedis(addr string, shape Shape) (Generator, error) {
	client := redis.NewClient(&redis.Options{Addr: addr})
	send := func(ctx context.Context, commands [][]string) ([][]int64, error) {
		pipeline := client.Pipeline()
		pending := make([]*redis.IntSliceCmd, len(commands))
		for i, command := range commands {
			args := make([]any, len(command))
			for j, arg := range command {
				args[j] = arg
			}
			pending[i] = redis.NewIntSliceCmd(ctx, args...)
			_ = pipeline.Process(ctx, pending[i]) // only queues: Exec has the errors
		}
		_, err := pipeline.Exec(ctx)
		replies := make([][]int64, len(pending))
		for i, command := range pending {
			replies[i] = command.Val()
		}
		return replies, err
	}
	return share(send, func() { _ = client.Close() }, shape)
}

// DialRueidis is DialGoRedis for rueidis.
func DialRueidis(addr string, shape Shape) (Generator, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
	if err != nil {
		return nil, err
	}
	send := func(ctx context.Context, commands [][]string) (replies [][]int64, err error) {
		built := make(rueidis.Commands, len(commands))
		for i, command := range commands {
			built[i] = client.B().Arbitrary(command[0]).Keys(command[1]).Args(command[2:]...).Build()
		}
		replies = make([][]int64, len(built))
		for i, result := range client.DoMulti(ctx, built...) {
			replies[i], err = result.AsIntSlice()
			if err != nil {
				return nil, err
			}
		}
		return replies, nil
	}
	return share(send, client.Close, shape)
}

func share(send library, closeClient func(), shape Shape) (Generator, error) {
	g := newCallers(shape)
	g.closers = append(g.closers, closeClient)
	for range shape.Connections {
		c := &libraryCaller{send: send, denial: shape.Script.Denial}
		for range shape.Depth {
			command, err := redcon.Parse([]byte(shape.Script.Call.wire))
			if err != nil {
				g.Close()
				return nil, err
			}
			var args []string
			for _, arg := range command.Args {
				args = append(args, string(arg))
			}
			c.commands, c.key = append(c.commands, args), command.Args[1]
		}
		c.keyAt = offsets(string(c.key), Key)
		g.each = append(g.each, c)
	}
	return g, nil
}

// A libraryCaller varies only the first argument of its commands, the key.
type libraryCaller struct {
	send     library
	commands [][]string
	key      []byte
	keyAt    []int
	denial   string
}

func (c *libraryCaller) prepare(src *source) {
	for _, command := range c.commands {
		patch(c.key, c.keyAt, src.key())
		command[1] = string(c.key)
	}
}

func (c *libraryCaller) exchange(ctx context.Context) (int, error) {
	replies, err := c.send(ctx, c.commands)
	// Encoded again, so that one Denial serves for every way in.
	wire := make([]byte, 0, 48*len(replies))
	for _, reply := range replies {
		wire = redcon.AppendArray(wire, len(reply))
		for _, n := range reply {
			wire = redcon.AppendInt(wire, n)
		}
	}
	return bytes.Count(wire, []byte(c.denial)), err
}

//go:build linux

package main

// deployments are the ways to run throttled, with the floor and the goal of
// each as a multiple of INCREX.
var deployments = []struct {
	name string
	setup
	piped, single [2]float64
}{
	{"in memory", setup{}, [2]float64{2.5, 4}, [2]float64{1, 1.2}},
	{"one node, relaxed", setup{durability: relaxed}, [2]float64{2.5, 4}, [2]float64{1.1, 1.5}},
	{"one node, strict", setup{durability: strict}, [2]float64{2, 4}, [2]float64{0.8, 2}},
	{"three nodes, relaxed", setup{durability: relaxed, threeNodes: true}, [2]float64{2.5, 4}, [2]float64{1, 1.5}},
	{"three nodes, strict", setup{durability: strict, threeNodes: true}, [2]float64{3, 6}, [2]float64{1.2, 3}},
}

func coreSuite(b *bench) {
	var rows []comparison
	for _, d := range deployments {
		c := usual(d.name).on(d.setup)
		rows = append(rows, c.piped().want(d.piped[0], d.piped[1]), c.single().want(d.single[0], d.single[1]))
		if d.threeNodes {
			c.name, c.ours.follower = c.name+", by a follower", true
			rows = append(rows, c.piped(), c.single())
		}
	}
	b.compare("CL.THROTTLE on a limit of a day", "INCREX", rows...)

	oneNode := flood("denials, one node, strict", setup{durability: strict})
	threeNodes := flood("denials, three nodes, strict", setup{durability: strict, threeNodes: true})
	b.compare("A flood of denials", "the same in memory", oneNode.piped(), oneNode.single(), threeNodes.piped(), threeNodes.single())
}

// flood calls on keys whose one unit went in loading them.
func flood(name string, s setup) comparison {
	t := calling(limit{1, 1, day}.throttle(usualKey), million)
	t.outcome = allDenied
	c := comparison{name: name, ours: t, base: t}
	c.ours.setup, c.base.bothCores = s, true
	return c
}

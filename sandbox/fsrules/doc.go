// Package fsrules decides which paths a child may read and write.
//
// [Arrange] turns grants into a [Layout], and [Layout.Fill] writes it into a
// Landlock ruleset. Landlock has no rule that denies, so a granted folder that
// holds a protected path is split: each of its other entries gets a rule. What
// those rules miss, such as an entry that appears later, is left to the broker,
// which asks the same Layout.
package fsrules

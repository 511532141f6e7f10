// Package fsrules decides which paths a child may read and write.
//
// [Arrange] turns grants into a [Layout], and [Layout.Fill] writes it into a
// Landlock ruleset. Landlock has no rule that denies, so a granted folder that
// holds a protected path is split: each of its other entries gets a rule. What
// those rules miss, such as an entry that appears later, is left to the broker,
// which asks the same Layout.
//
// In a guarded folder, names decide what is protected, and no rule can express that.
// So a child gets no rule for writing there, and the broker writes for it. Rules for
// reading go around the private files that exist; see [Layout.Exposed] for the rest.
package fsrules

// Package proof has only tests. They put the whole store through crashes, power
// loss, disk failures, damage and overload, and plant bugs to show that they can
// fail. Package tier sets their length. docs/reliability.md says what each proves.
package proof

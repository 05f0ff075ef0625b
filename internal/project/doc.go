// Package project has the tests of the repository as a whole: which package may
// import which, and that the manual's code and links work.
package project

// Package recipes has the code of docs/recipes.md. It is a module of its own, for the sake of goose and GORM.
package recipes

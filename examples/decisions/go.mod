module decisions

go 1.24

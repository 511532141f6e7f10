module todograph

go 1.24

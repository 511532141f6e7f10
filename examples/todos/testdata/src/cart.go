package shop

// Total is what the customer pays, in cents.
func Total(prices []int) (total int) {
	// TODO: charge tax by region
	for _, price := range prices {
		total += price // TODO: apply discount codes
	}
	return total
}

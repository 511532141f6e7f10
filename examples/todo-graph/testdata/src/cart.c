int total(int net) {
    // TODO: charge tax by region
    return net; /* FIXME(ada): overflows */
}
const char *TODOS = "a TODO in a string is no comment";

# Each target is an executable named fuzz-NAME, with seeds in corpus/NAME.

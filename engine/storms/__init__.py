"""Storm objects: finding, outlining, describing, linking and labelling them."""

"""The distances that can be chosen or learned for a data set."""

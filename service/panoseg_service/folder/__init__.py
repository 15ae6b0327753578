"""The run behind `panoseg segment`: find photos, skip those that are done, label the rest and merge the set."""

"""The sentences of a verdict. They are made last, from typed values, and nothing reads them again."""

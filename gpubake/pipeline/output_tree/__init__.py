"""The output folder, and what gpubake remembers of it. Every change to the folder is made here."""

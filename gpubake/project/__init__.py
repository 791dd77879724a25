"""What a project asks for: its `.fomain`, settings, engine profile and input files."""

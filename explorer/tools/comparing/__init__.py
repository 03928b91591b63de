"""Two reports of one program, op against op. It reads reports only, so it needs no torch."""

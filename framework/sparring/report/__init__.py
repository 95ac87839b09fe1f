"""HTML pages about runs. `runs` reads them without the drawing libraries, which are optional."""

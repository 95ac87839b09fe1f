"""The HTML page that `sparring report` writes about one or more runs.

Start reading at `render_page` in `page.py`. `runs.py` reads the run folders, and needs none of the
drawing libraries, which are optional. `curves.py` turns a run into lines, `charts.py` orders and
captions them, and `figures.py` draws them. `cards.py` gives each run's headline figures, and
`games.py` its tables of who beats whom. The `.html` files are the Jinja templates.
"""

"""Sites that exist only after JavaScript has run. React and Vue are Debian's."""

from pathlib import Path

from tests.crawls.site import HTML, Site
from tests.support.stand_in import Answer

JAVASCRIPT = {"Content-Type": "text/javascript"}
TEXT = "A coat of blue wool, made by hand, and warm enough for the coldest day of the year."
REACT = ("react/umd/react.production.min.js", "react-dom/umd/react-dom.production.min.js")
VUE = ("../javascript/vue/vue.js",)
REACT_APP = """
const h = React.createElement;
function Page() {
  const [data, setData] = React.useState();
  const number = location.pathname.split("/")[2] ?? 0;
  React.useEffect(() => { fetch(`/data/${number}.json`).then(r => r.json()).then(setData); }, []);
  React.useEffect(() => { if (data) document.title = data.title; }, [data]);
  if (!data) return h("p", null, "Loading");
  return h("main", null, h("h1", null, data.title), h("img", {src: `/images/${number}.png`}),
    h("p", null, data.text), data.links.map(n => h("a", {key: n, href: `/item/${n}`}, n)));
}
ReactDOM.createRoot(root).render(h(Page));
"""
VUE_APP = """
new Vue({
  data: () => ({page: null}),
  template: `<main v-if="page"><h1>{{ page.title }}</h1><p>{{ page.text }}</p>
    <a v-for="n in page.links" :key="n" :href="'/item/' + n">{{ n }}</a></main>`,
  created() {
    const request = new XMLHttpRequest();
    request.open("GET", `/data/${location.pathname.split("/")[2] ?? 0}.json`);
    request.onload = () => document.title = (this.page = JSON.parse(request.response)).title;
    request.send();
  },
}).$mount(root);
"""
HELPERS = f"""
const show = (...hrefs) => root.innerHTML =
  "<p>{TEXT}</p>" + hrefs.map(href => `<a href="${{href}}">link</a>`).join("");
const sleep = ms => new Promise(wake => setTimeout(wake, ms));
"""


class SecureSite(Site):
    def __init__(self, certificate):
        super().__init__(certificate=certificate)
        self.server.handle_error = lambda *_: None  # A page's requests are dropped when it ends.


def script(source):
    return Answer(200, source, JAVASCRIPT)


def shell(source="show()", head=""):
    """`source` may await, and has `show(...hrefs)` and `sleep(ms)`."""
    body = f'<div id="root"></div><script type="module">{HELPERS}{source}</script>'
    return Answer(200, f"<!doctype html><head><title>Shell</title>{head}</head><body>{body}", HTML)


def article(source, *hrefs):
    """A page that is whole as it is sent."""
    links = "".join(f'<a href="{href}">link</a>' for href in hrefs)
    return Answer(200, f"<!doctype html><p>{TEXT * 4}</p>{links}<script>{source}</script>", HTML)


def shells(size):
    paths = [f"/{number}" for number in range(1, size)]
    return {"/": shell(f"show(...{paths})"), **dict.fromkeys(paths, shell())}


def shop(libraries, app, size):
    bundle = ";\n".join([*(Path("/usr/share/nodejs", name).read_text() for name in libraries), app])
    index = '<!doctype html><title>Shop</title><div id="root"></div><script src="/app.js"></script>'
    pages = {"/app.js": script(bundle)}
    for number in range(size):
        links = [child for child in range(3 * number + 1, 3 * number + 4) if child < size]
        data = {"title": f"Item {number}", "text": TEXT, "links": links}
        pages[f"/data/{number}.json"] = Answer(200, data)
        pages[f"/item/{number}" if number else "/"] = Answer(200, index, HTML)
    return pages

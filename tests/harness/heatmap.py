"""The heat map, read back from its SVG."""

import re
import xml.etree.ElementTree as ElementTree

SVG = "{http://www.w3.org/2000/svg}"


class Heatmap:
    def __init__(self, source, *options):
        result = source.ctl("export", "--format", "heatmap", *options, text=False)
        self.notes = result.stderr.decode()
        self.root = ElementTree.fromstring(result.stdout)
        self.texts = [element.text or "" for element in self.root.iter(f"{SVG}text")]

    def bars(self):
        """The histogram: samples by the first address of a row."""
        tips = (group.find(f"{SVG}title").text for group in self.root.iterfind(f"{SVG}g[@class='bar']"))
        return {int(tip.split(":")[0], 16): int(tip.split()[1]) for tip in tips}

    def cells(self):
        """The (column, row from the top) of each cell that has samples."""
        paths = "".join(path.get("d") for path in self.root.find(f"{SVG}svg[@id='cells']"))
        return [(int(x), int(y)) for x, y in re.findall(r"M(\d+) (\d+)", paths)]

    def table(self, heading, columns):
        """The rows under a heading, without the columns' titles."""
        start = self.texts.index(heading) + 1
        elements = list(self.root.iter(f"{SVG}text"))
        end = next((i for i in range(start, len(elements)) if elements[i].get("class") == "heading"), None)
        cells = self.texts[start + columns:end]
        return [cells[i:i + columns] for i in range(0, len(cells) - columns + 1, columns)]

    def bands(self):
        """(size as text, samples) by name."""
        return {row[0]: (row[1], int(row[3])) for row in self.table("Bands of text", 5)}

    def cold_functions(self):
        """(band, samples) by name, hottest first."""
        return {row[0]: (row[1], int(row[2])) for row in self.table("Hottest functions in cold sections", 4)}

"""Reads a script as Markdown, of which plain text is a part, and returns its prose without the markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from talkface.pipelines.speech.text.readings import ScriptError
from talkface.pipelines.speech.text.tags import Tag, split_at_tags

MAX_NESTING = 20  # This limits the depth of lists and quotations, as markdown-it does.

FRONT_MATTER = regex.compile(r"\A---\n(?:[\w-]++:.*+\n(?:[ -] .*+\n)*+)++---\n")
# Markdown would take the signs of "2*3*4" for emphasis, and that of "> 5 days" for a quotation.
TIMES = regex.compile(r"(?<=[\p{L}\d)])\*{1,2}(?=\d)|(?<=[\d)])\*(?=\()|(?<=\d|\b\p{L})\*(?=\p{L}\b)")
GREATER_THAN = regex.compile(r"(?<=^ {0,3}(?:[-*+] )?)>(?==| ?\p{Sc}?\d++(?![.)] ))", regex.MULTILINE)
ADDRESS = regex.compile(r"^#|/|\w\.[a-z]|^(?:mailto|tel):")
HTML_ELEMENTS = "a|b|i|u|p|s|br|hr|em|strong|div|span|h[1-6]|ul|ol|li|html|body|speak|break|emphasis"
HTML = regex.compile(
    rf"<(?:/[a-z][\w:-]*+\s*+>|[a-z][\w:-]*+(?:\s*+/>|\s++[\w:-]++=[\"'\d])|(?:{HTML_ELEMENTS})>|!--|!doctype|\?xml)",
    regex.I,
)


class ProseParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accepts only real addresses, so that the words in "[Ann]: Hello" and "[1](twice)" are kept."""
        return bool(ADDRESS.search(url))


def _keep_times_sign(state: StateInline, silent: bool) -> bool:
    """This rule of the parser takes a multiplication's asterisk as text."""
    if not (sign := TIMES.match(state.src, state.pos, state.posMax)):
        return False
    state.pending += "" if silent else sign[0]
    state.pos = sign.end()
    return True


# Indented text is prose, and not code. Without text_join, an escaped character is a token of its own.
PARSER = ProseParser("js-default", {"maxNesting": 2 * MAX_NESTING + 2}).disable(["code", "text_join"])
PARSER.inline.ruler.before("emphasis", "times", _keep_times_sign)


@dataclass
class Block:
    """A paragraph, a heading, an item of a list or a row of a table."""

    text: str = ""
    tags: list[tuple[int, Tag]] = field(default_factory=list)  # Each has its index into `text`.
    is_item: bool = False  # Items and rows have a shorter pause between them than paragraphs.

    def append(self, piece: str | Tag) -> None:
        if not isinstance(piece, str):
            self.text = self.text.rstrip(" ")
            self.tags.append((len(self.text), piece))
        else:
            follows_tag = self.tags and self.tags[-1][0] == len(self.text)
            self.text += " " + piece if follows_tag and piece[:1].isalnum() else piece


def read_blocks(script: str) -> Iterator[Block]:
    """Raises a `ScriptError` for HTML, SSML or a bad tag."""
    tokens = PARSER.parse(GREATER_THAN.sub(r"\\\g<0>", FRONT_MATTER.sub("", script)))
    lists: list[Iterator[int] | None] = []  # Each list that is open has its numbers, or None for bullets.
    block, in_row = Block(), False
    for token in tokens:
        if token.level > 2 * MAX_NESTING:  # The parser would drop anything deeper.
            raise ScriptError(f"The script has lists or quotations that are more than {MAX_NESTING} deep.")
        match token.type:
            case "bullet_list_open":
                lists.append(None)
            case "ordered_list_open":
                lists.append(count(int(token.attrGet("start") or 1)))
            case "bullet_list_close" | "ordered_list_close":
                lists.pop()
            case "list_item_open" if numbers := lists[-1]:
                # Markdown lets an author number every item 1.
                number = next(numbers)
                block.append(f"{number if token.info == '1' else token.info}{token.markup} ")
            case "tr_open" | "tr_close":
                in_row = token.type == "tr_open"
            case "inline" if token.content:
                block.append(", " if in_row and block.text else "")
                _append_inline(block, token.children or [], bool(lists))
            case "fence":
                block.append(token.content)
        if token.type in ("paragraph_close", "heading_close", "tr_close", "fence", "list_item_close"):
            block.is_item = bool(lists) or token.type == "tr_close"
            if block.text or block.tags:
                yield block
            block = Block()


def _append_inline(block: Block, tokens: Sequence[Token], in_list: bool) -> None:
    """Appends the words of a paragraph. Pictures, links' addresses and struck-out words are left out."""
    struck_out = 0
    for index, token in enumerate(tokens):
        struck_out += token.nesting if token.tag == "s" else 0
        if struck_out:
            continue
        if token.type == "text":
            if html := HTML.search(token.content):
                raise ScriptError(
                    f"The script has HTML or SSML ({html[0][:40]}), which a voice would read aloud. "
                    "Give plain text or Markdown, with [pause 2s] for a pause."
                )
            is_task = in_list and index == 0
            text = regex.sub(r"^\[[ xX]\] ", "", token.content) if is_task else token.content
            for piece in split_at_tags(text):
                block.append(piece)
        elif token.type in ("text_special", "code_inline"):
            block.append(token.content)
        elif token.type in ("softbreak", "hardbreak"):
            block.append("\n")

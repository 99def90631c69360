"""A chat service on loopback, which follows OpenAI's POST /chat/completions and translates from a table."""

import json

from tests.speech.speech_service import SpeechService, error

ENGLISH = {"Guten Morgen, Bo.": "Good morning, Bo.", "Danke.": "Thanks."}


def completion(content):
    message = {"role": "assistant", "content": content if isinstance(content, str) else json.dumps(content)}
    return 200, json.dumps({"choices": [{"index": 0, "message": message}]}).encode(), {}


def sent(request):
    """The JSON in a request's user message."""
    return json.loads(request["messages"][-1]["content"])


class ChatService(SpeechService):
    """A text that the table lacks is given back in capitals."""

    def answer(self, path, authorization, request):
        self.requests.append(request)
        self.authorizations.append(authorization)
        if self.replies:
            return self.replies.pop(0)
        if path != "/v1/chat/completions":
            return error(404, "Unknown path")
        texts = {key: line["text"] for key, line in sent(request)["lines"].items()}
        return completion({key: ENGLISH.get(text, text.upper()) for key, text in texts.items()})

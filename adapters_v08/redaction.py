"""Our redaction on 0.8, which has two more codecs."""

from adapters_v07 import redaction as v07
from relay_compat._redaction.sanitizers import CODECS, Codec


class Sanitizers(v07.Sanitizers):
    codecs = CODECS | {
        "gemini_generate_content": Codec("GeminiGenerateContentCodec", lambda reply: "candidates" in reply),
        "oci_genai": Codec("OCIGenAIChatCodec", lambda reply: "chatResponse" in reply or "apiFormat" in reply),
    }

"""Our redaction on 0.8, which has two more codecs."""

from adapters_v07.redaction import fit
from relay_compat._runtime.redaction import sanitizers
from relay_compat._runtime.redaction.sanitizers import CODECS, Codec

__all__ = ["Sanitizers", "fit"]


class Sanitizers(sanitizers.Sanitizers):
    codecs = CODECS | {
        "gemini_generate_content": Codec("GeminiGenerateContentCodec", lambda reply: "candidates" in reply),
        "oci_genai": Codec("OCIGenAIChatCodec", lambda reply: "chatResponse" in reply or "apiFormat" in reply),
    }

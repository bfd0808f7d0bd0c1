"""`verify`: runs a program on real releases with its destinations captured, and judges what arrived.

    a run          `running` starts the program as `run` would. In its interpreters, `inside` and `children` ask
                   where each destination is to go, and `redirecting` answers with a target of `capture`.
    what arrived   `deliveries` reads each target, with `otlp`, into a tree (`trees`) and its `contents`.
    the judges     `comparing` holds each run against the first.

To verify a document, `rehearsal` runs the synthetic `agent` as that program, and adds three judges: `conformance`,
`canaries` and `live`.
"""

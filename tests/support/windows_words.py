"""Words that a hint must quote so that both cmd.exe and PowerShell hand them on unchanged."""

WORDS = [
    "https://example.com/db?a=1&b=2",
    "x&echo>marker.txt",
    "a|b<c^d",
    "(a),b;c #d 'e' {f}",
    "env.KEY=${KEY}",
    "env.PATH=C:\\Program Files\\nodejs;${PATH}",
    "a$(echo b)$$",
    "${KEY}",
    "path=C:\\%OS%\\a b",
    "%OS%",
    'args=["-y", "a&b"]',
    "C:\\my files\\",
    "C:\\plain\\",
    "@scope/pkg@1.2",
    "@name",
    "-Dkey.name=1",
    "好 é",
]

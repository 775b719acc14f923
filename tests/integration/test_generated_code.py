from tools.protos import ROOT, generate


def generated(root):
    patterns = ("*_pb2.py", "*_pb2.pyi", "*_grpc.py")
    return {path.relative_to(root): path.read_text() for each in patterns for path in root.glob(f"muster/**/{each}")}


def test_generated_code_is_current(tmp_path):
    generate(tmp_path)
    assert generated(tmp_path)
    assert generated(ROOT) == generated(tmp_path), "run `make protos`"

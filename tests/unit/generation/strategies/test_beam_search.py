from tests.support.fake_predictor import build_context, build_resources
from textgen.generation.strategies.beam_search import BeamSearchStrategy

# "a" is the most probable first word (3/5), but "b x" is the most probable pair (2/5).
TEXT = "a p\na q\na r\nb x\nb x\n"


def generate_texts(beam):
    context = build_context(build_resources(TEXT, smoothing=0), beam=beam, length=2)
    return [sample.text for sample in BeamSearchStrategy(context).generate_batch(1)]


def test_beam_of_one_is_greedy():
    assert generate_texts(beam=1)[0].startswith("a ")


def test_wider_beam_finds_more_probable_text():
    assert generate_texts(beam=2)[0] == "b x"

import camdot
from camdot.simulations.runtime.consortium import CAMDOT, LocalConsortium


def test_real_sites_predict_as_the_simulation_does(real_data, tmp_path):
    sites = {path.stem: path for path in (real_data / "office-caltech/surf").glob("*.mat")}
    options = ("--seed", 3, "--device", "cpu")
    with LocalConsortium(tmp_path, sites) as consortium:
        consortium.start_server()
        for name in sites:
            consortium.start_site(name)
        consortium.request("amazon", "amazon-real", "--wait-for", 3, *options)
        # Other targets, with no restart, and two of them at once.
        for target in ("webcam", "dslr"):
            consortium.start_request(target, f"{target}-real", *options)
        assert consortium.finish("webcam-real") == consortium.finish("dslr-real") == 0

        for target in ("amazon", "webcam"):
            real, simulated = tmp_path / f"{target}-real", tmp_path / f"{target}-simulated"
            study = ("--target", target, "--out", simulated, *options)
            consortium.launch("simulate", *CAMDOT, "simulate", *sites.values(), *study)
            assert consortium.finish("simulate") == 0
            assert {p.name for p in real.iterdir()} == {p.name for p in simulated.iterdir()}
            predictions = [(out / "predictions.csv").read_bytes() for out in (real, simulated)]
            assert predictions[0] == predictions[1]
    assert len(camdot.load(tmp_path / "dslr-real/model.camdot").classes) == 10

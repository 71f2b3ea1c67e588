"""The methods by name. Each is imported only when it runs, so that listing them is quick."""

from typing import NamedTuple


class Entry(NamedTuple):
    # `module:function` under `methods/`.
    trainer: str
    summary: str
    # One network on one crop, which a model folder can hold.
    exports: bool = False
    needs_new_camera: bool = False
    # The method whose whole training is this one's first stage, and whose checkpoint it copies.
    continues: str | None = None


METHODS = {
    "edgepad": Entry("edgepad:train", "edgepad's own network, under the same budget", True),
    "dnetpad": Entry("dnetpad:densenet121", "D-NetPAD: DenseNet-121 on the iris", True),
    "dnetpad-scratch": Entry("dnetpad:scratch", "D-NetPAD on the new camera alone", True, True),
    "dnetpad-tuned": Entry(
        "dnetpad:tuned", "D-NetPAD, fine-tuned on the new camera", True, True, "dnetpad"
    ),
    "dnetpad161": Entry("dnetpad:densenet161", "D-NetPAD with DenseNet-161", True),
    "vgg19": Entry("dnetpad:vgg19", "D-NetPAD's rival VGG-19, trained the same way", True),
    "resnet101": Entry("dnetpad:resnet101", "D-NetPAD's rival ResNet-101, likewise", True),
    "tlpad": Entry("tlpad:train", "TL-PAD: MobileNetV2 with squeeze-and-excitation", True),
    "usach": Entry("usach:train", "two MobileNetV2s, on the iris and on the whole frame"),
    "fraunhofer": Entry("fraunhofer:train", "a MobileNetV3-Small for each cluster of patches"),
    "bsif": Entry("bsif:train", "BSIF histograms; a vote of SVMs, random forests and MLPs"),
    "regionalpad": Entry("regionalpad:train", "LBP pyramid with relations between regions; SVM"),
    "sidpad": Entry("sidpad:train", "log-polar descriptors of iris and sclera; bag of features"),
    "dacnn": Entry("dacnn:train", "a compact CNN with high-pass, then low-pass filters", True),
    "dinov2": Entry("dinov2:train", "a logistic regression on a frozen DINOv2-small"),
}

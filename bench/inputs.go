package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
)

// The inputs of the long computations. Each is the same every time, and under the 1 MiB that a campaign allows.

// picture has gradients, waves and a little noise, like a photograph.
func picture(side int) image.Image {
	random := rand.New(rand.NewPCG(1, 1))
	p := image.NewNRGBA(image.Rect(0, 0, side, side))
	for y := range side {
		for x := range side {
			wave := func(period float64) uint8 {
				return uint8(120 + 100*math.Sin(float64(x)/period)*math.Cos(float64(x+2*y)/(3*period)) + 6*random.Float64())
			}
			p.SetNRGBA(x, y, color.NRGBA{R: wave(11), G: wave(29), B: wave(71), A: math.MaxUint8})
		}
	}
	return p
}

func pngInput() ([]byte, error) {
	var file bytes.Buffer
	err := png.Encode(&file, picture(640))
	return file.Bytes(), err
}

func jpegInput() ([]byte, error) {
	var file bytes.Buffer
	err := jpeg.Encode(&file, picture(1280), &jpeg.Options{Quality: 90})
	return file.Bytes(), err
}

// item is a node of the documents.
type item struct {
	ID      int      `json:"id" xml:"id,attr"`
	Name    string   `json:"name" xml:"name,attr"`
	InStock bool     `json:"in_stock" xml:"stock,attr"`
	Price   float64  `json:"price" xml:"price"`
	Tags    []string `json:"tags" xml:"tag"`
	Parts   []item   `json:"parts" xml:"part"`
}

func catalogue() item {
	const depth, breadth = 5, 5
	random := rand.New(rand.NewPCG(1, 1))
	var grow func(levels int) item
	grow = func(levels int) item {
		id := random.IntN(1e6)
		node := item{
			ID: id, Name: fmt.Sprintf("nuts & bolts, size %x", id), InStock: id%3 > 0, Price: float64(id%1e4) / 100,
			Tags: []string{"steel", "métrique", "boxed", "imported"}[:id%5],
		}
		for i := 0; levels > 0 && i < breadth; i++ {
			node.Parts = append(node.Parts, grow(levels-1))
		}
		return node
	}
	return grow(depth)
}

func xmlInput() ([]byte, error)  { return xml.MarshalIndent(catalogue(), "", " ") }
func jsonInput() ([]byte, error) { return json.MarshalIndent(catalogue(), "", " ") }
